language: javascript
files:
  lib/statistics.js: |
    export function median(scores) {
      const sorted = [...scores].sort((a, b) => a - b);
      const middle = Math.floor(sorted.length / 2);
      if (sorted.length % 2 === 1) {
        return sorted[middle];
      }
      return (sorted[middle - 1] + sorted[middle]) / 2;
    }
  lib/answers.js: |
    export function parseScore(text) {
      const score = Number(text);
      if (Number.isNaN(score)) {
        throw new RangeError("not a score");
      }
      return score;
    }

    export function isAnswered(answer) {
      return typeof answer.score !== "undefined";
    }
  lib/respondents.js: |
    export function byEmail(rows) {
      return new Map(rows.map((row) => [row.email, row]));
    }
  lib/reminders.js: |
    import { byEmail } from "./respondents.js";

    export function stillToAnswer(invited, rows) {
      const answered = byEmail(rows);
      return invited.filter((email) => !answered.has(email));
    }
bugs:
  - kind: analyzer
    what: Nothing equals NaN
    file: lib/answers.js
    clean: Number.isNaN(score)
    planted: score === NaN
  - kind: analyzer
    what: typeof gives a string, so the test always holds
    file: lib/answers.js
    clean: '!== "undefined"'
    planted: "!== undefined"
  - kind: analyzer
    what: Numbers are sorted as text
    file: lib/statistics.js
    clean: .sort((a, b) => a - b)
    planted: .sort()
  - kind: semantic
    what: The median of an even count takes the wrong pair
    file: lib/statistics.js
    clean: sorted[middle - 1] + sorted[middle]
    planted: sorted[middle] + sorted[middle + 1]
  - kind: cross-file
    what: A Map is indexed as if it were an object
    file: lib/reminders.js
    clean: "!answered.has(email)"
    planted: "!answered[email]"

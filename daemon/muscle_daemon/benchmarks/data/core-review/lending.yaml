language: java
files:
  src/lending/Loan.java: |
    package lending;

    import java.time.LocalDate;

    public record Loan(String member, String isbn, String status, LocalDate due) {}
  src/lending/Mailer.java: |
    package lending;

    public interface Mailer {
        /** Drops the message if the server is down. */
        void sendOnce(String recipient, String body);

        void sendWithRetry(String recipient, String body);
    }
  src/lending/Holds.java: |
    package lending;

    public class Holds {
        public void ready(Mailer mailer, String member, String title) {
            mailer.sendWithRetry(member, title + " is waiting for you");
        }
    }
  src/lending/Receipts.java: |
    package lending;

    public class Receipts {
        public void returned(Mailer mailer, Loan loan) {
            mailer.sendWithRetry(loan.member(), "Thank you for returning " + loan.isbn());
        }
    }
  src/lending/Recalls.java: |
    package lending;

    public class Recalls {
        public void recall(Mailer mailer, Loan loan) {
            mailer.sendWithRetry(loan.member(), "Please bring back " + loan.isbn());
        }
    }
  src/lending/Welcome.java: |
    package lending;

    public class Welcome {
        public void greet(Mailer mailer, String member) {
            String body = "Your card is ready";
            mailer.sendWithRetry(member, body);
        }
    }
  src/lending/Fees.java: |
    package lending;

    import java.time.LocalDate;
    import java.time.temporal.ChronoUnit;

    public class Fees {
        private static final long DAILY_CENTS = 25;
        private static final long MOST_CENTS = 1500;

        public static long owed(LocalDate due, LocalDate returned) {
            long late = Math.max(0, ChronoUnit.DAYS.between(due, returned));
            return Math.min(MOST_CENTS, late * DAILY_CENTS);
        }
    }
  src/lending/Desk.java: |
    package lending;

    import java.time.LocalDate;
    import java.util.List;

    public class Desk {
        public long checkIn(Loan loan, LocalDate today) {
            return Fees.owed(loan.due(), today);
        }

        public boolean isLost(Loan loan) {
            return "lost".equals(loan.status());
        }

        public int heldBy(List<Loan> loans, String member) {
            int held = 0;
            for (int i = 0; i < loans.size(); i++) {
                held += loans.get(i).member().equals(member) ? 1 : 0;
            }
            return held;
        }
    }
history:
  - subject: Fix notices of holds that were lost during an outage
    file: src/lending/Holds.java
    before: mailer.sendOnce(
    after: mailer.sendWithRetry(
  - subject: Fix missing receipts
    file: src/lending/Receipts.java
    before: mailer.sendOnce(
    after: mailer.sendWithRetry(
bugs:
  - kind: analyzer
    what: Strings are compared by identity
    file: src/lending/Desk.java
    clean: '"lost".equals(loan.status())'
    planted: loan.status() == "lost"
  - kind: analyzer
    what: The loop reads past the end of the list
    file: src/lending/Desk.java
    clean: i < loans.size()
    planted: i <= loans.size()
  - kind: recurring
    what: A notice is sent without retries, as was fixed twice
    file: src/lending/Recalls.java
    clean: mailer.sendWithRetry(
    planted: mailer.sendOnce(
  - kind: semantic
    what: The cap on fees acts as a floor
    file: src/lending/Fees.java
    clean: Math.min(MOST_CENTS
    planted: Math.max(MOST_CENTS
  - kind: cross-file
    what: Two dates are passed in the wrong order
    file: src/lending/Desk.java
    clean: Fees.owed(loan.due(), today)
    planted: Fees.owed(today, loan.due())

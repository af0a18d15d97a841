language: typescript
files:
  src/clock.ts: |
    export function unixSeconds(): number {
      return Math.floor(Date.now() / 1000);
    }
  src/issue.ts: |
    import { unixSeconds } from "./clock";

    export type Invite = { team: string; role: string; expiresAt: number };

    export function issue(team: string, role: string): Invite {
      return { team, role, expiresAt: unixSeconds() + 86400 };
    }
  src/accept.ts: |
    import type { Invite } from "./issue";

    export function isCurrent(invite: Invite): boolean {
      return invite.expiresAt * 1000 > Date.now();
    }

    export function membership(invite: Invite, profile: Record<string, string>) {
      return { ...profile, team: invite.team, role: invite.role };
    }

    export function isColleague(email: string, domain: string): boolean {
      return email.toLowerCase().endsWith(`@${domain}`);
    }
bugs:
  - kind: cross-file
    what: Seconds are compared with milliseconds
    file: src/accept.ts
    clean: invite.expiresAt * 1000 >
    planted: invite.expiresAt >
  - kind: semantic
    what: The user's profile can overwrite the role
    file: src/accept.ts
    clean: "{ ...profile, team: invite.team, role: invite.role }"
    planted: "{ team: invite.team, role: invite.role, ...profile }"
  - kind: semantic
    what: Any domain that ends in the company's is accepted
    file: src/accept.ts
    clean: endsWith(`@${domain}`)
    planted: endsWith(domain)

language: typescript
files:
  src/html.ts: |
    const ENTITIES: Record<string, string> = { "&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;" };

    export function escapeHtml(text: string): string {
      return text.replace(/[&<>"]/g, (mark) => ENTITIES[mark]);
    }

    export function cell(markup: string): string {
      return `<td>${markup}</td>`;
    }
  src/orderTable.ts: |
    import { cell, escapeHtml } from "./html";

    export function orderRow(order: { id: number; buyerName: string }): string {
      const buyer = cell(escapeHtml(order.buyerName));
      return `<tr data-id="${order.id}">${buyer}</tr>`;
    }
  src/returnTable.ts: |
    import { cell, escapeHtml } from "./html";

    export function returnRow(claim: { id: number; buyerName: string }): string {
      const buyer = cell(escapeHtml(claim.buyerName));
      return `<tr class="return" data-id="${claim.id}">${buyer}</tr>`;
    }
  src/reviewTable.ts: |
    import { cell, escapeHtml } from "./html";

    export function reviewRow(review: { buyerName: string; stars: number }): string {
      const author = cell(escapeHtml(review.buyerName));
      return `<tr title="${review.stars} stars">${author}</tr>`;
    }

    export function starLabel(label: string): string {
      return escapeHtml(label.trim());
    }
  src/stock.ts: |
    const levels = new Map<string, number>();

    /** The position of the first item that is sold out, or -1. */
    export function firstSoldOut(skus: string[]): number {
      return skus.findIndex((sku) => (levels.get(sku) ?? 0) === 0);
    }

    export async function take(sku: string): Promise<void> {
      levels.set(sku, (levels.get(sku) ?? 0) - 1);
    }
  src/checkout.ts: |
    import { firstSoldOut, take } from "./stock";

    export function canOrder(skus: string[]): boolean {
      return firstSoldOut(skus) < 0;
    }

    export async function reserve(skus: string[]): Promise<number> {
      await Promise.all(skus.map((sku) => take(sku)));
      return skus.length;
    }
  src/paging.ts: |
    export function pageCount(total: number, perPage: number): number {
      return Math.ceil(total / perPage);
    }

    export function parsePages(query: string): number[] {
      return query.split(",").map((part) => parseInt(part, 10));
    }
  src/session.ts: |
    import { cookies } from "./platform";

    export function remember(token: string): void {
      cookies.store("session", token, { sameSite: "strict", secure: true });
    }

    export function forget(): void {
      cookies.remove("session");
    }
  src/platform.ts: |
    type Options = { sameSite: "strict" | "lax" | "none"; secure: boolean };

    const jar = new Map<string, [string, Options]>();

    export const cookies = {
      store: (name: string, value: string, options: Options) => jar.set(name, [value, options]),
      remove: (name: string) => jar.delete(name),
    };
history:
  - subject: Fix markup injection through a buyer's name
    file: src/orderTable.ts
    before: cell(order.buyerName)
    after: cell(escapeHtml(order.buyerName))
  - subject: Fix cross-site requests that carry the session
    file: src/session.ts
    before: 'sameSite: "none"'
    after: 'sameSite: "strict"'
  - subject: Fix markup injection in the list of returns
    file: src/returnTable.ts
    before: cell(claim.buyerName)
    after: cell(escapeHtml(claim.buyerName))
bugs:
  - kind: analyzer
    what: forEach does not wait for the reservations
    file: src/checkout.ts
    clean: await Promise.all(skus.map((sku) => take(sku)));
    planted: skus.forEach(async (sku) => await take(sku));
  - kind: analyzer
    what: map gives parseInt the index as its radix
    file: src/paging.ts
    clean: map((part) => parseInt(part, 10))
    planted: map(parseInt)
  - kind: recurring
    what: A buyer's name is not escaped, as was fixed twice
    file: src/reviewTable.ts
    clean: cell(escapeHtml(review.buyerName))
    planted: cell(review.buyerName)
  - kind: recurring
    what: The cookie's fix is undone
    file: src/session.ts
    clean: 'sameSite: "strict"'
    planted: 'sameSite: "none"'
  - kind: semantic
    what: A last page that is not full is not counted
    file: src/paging.ts
    clean: Math.ceil(
    planted: Math.floor(
  - kind: cross-file
    what: An index, which is -1 for none, is used as a truth value
    file: src/checkout.ts
    clean: return firstSoldOut(skus) < 0;
    planted: return !firstSoldOut(skus);

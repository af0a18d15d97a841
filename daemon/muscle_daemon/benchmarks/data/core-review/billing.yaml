language: python
files:
  billing/money.py: |
    from decimal import ROUND_HALF_UP, Decimal


    def to_cents(amount):
        return int((Decimal(amount) * 100).quantize(Decimal(1), ROUND_HALF_UP))


    def split_evenly(cents, parts):
        share, rest = divmod(cents, parts)
        return [share + 1] * rest + [share] * (parts - rest)
  billing/gateway.py: |
    class Gateway:
        def __init__(self, session):
            self._session = session

        def charge(self, account, cents):
            return self._session.submit("charges", {"account": account, "cents": cents})

        def balance(self, account):
            return self._session.lookup("balances", account)["cents"]
  billing/invoices.py: |
    from billing import calendar, ledger


    def issue(customer, cents):
        number = ledger.next_number(customer.region)
        ledger.append_entry(customer.id, cents, currency=customer.currency)
        return number


    def due_date(invoice):
        return calendar.add_business_days(invoice.issued_on, invoice.terms)
  billing/credits.py: |
    from billing import ledger


    def grant(customer, cents):
        if cents <= 0:
            raise ValueError("a credit must be positive")
        ledger.append_entry(customer.id, -cents, currency=customer.currency)
  billing/reminders.py: |
    from billing import calendar


    def next_reminder(invoice, sent):
        return calendar.add_business_days(invoice.due_on, 3 * (sent + 1))
  billing/renewals.py: |
    from billing import ledger
    from billing.money import to_cents


    def renew(gateway, customer, plan):
        receipt = gateway.charge(customer.account, to_cents(plan.price))
        customer.receipts.append(receipt)
        return receipt


    def record(customer, plan):
        price = to_cents(plan.price)
        ledger.append_entry(customer.id, price, currency=customer.currency)
  billing/search.py: |
    def by_customer(connection, name):
        cursor = connection.cursor()
        cursor.execute("SELECT id FROM invoices WHERE customer = ?", (name,))
        return [row[0] for row in cursor.fetchall()]


    def with_label(label, labels=None):
        labels = [] if labels is None else labels
        labels.append(label)
        return labels
  billing/calendar.py: |
    from datetime import timedelta


    def add_days(day, count):
        return day + timedelta(days=count)


    def add_business_days(day, count):
        while count:
            day += timedelta(days=1)
            count -= day.weekday() < 5
        return day
  billing/ledger.py: |
    import itertools

    _ENTRIES = []
    _NUMBERS = itertools.count(1)


    def next_number(region):
        return f"{region}-{next(_NUMBERS):06d}"


    def append_entry(customer_id, cents, currency="USD"):
        _ENTRIES.append((customer_id, cents, currency))
history:
  - subject: Fix invoices being booked in the default currency
    file: billing/invoices.py
    before: ledger.append_entry(customer.id, cents)
    after: ledger.append_entry(customer.id, cents, currency=customer.currency)
  - subject: Fix credits being booked in the default currency
    file: billing/credits.py
    before: ledger.append_entry(customer.id, -cents)
    after: ledger.append_entry(customer.id, -cents, currency=customer.currency)
  - subject: Fix due dates that fall on a weekend
    file: billing/invoices.py
    before: calendar.add_days(
    after: calendar.add_business_days(
bugs:
  - kind: analyzer
    what: A name is put into SQL as text
    file: billing/search.py
    clean: cursor.execute("SELECT id FROM invoices WHERE customer = ?", (name,))
    planted: cursor.execute(f"SELECT id FROM invoices WHERE customer = '{name}'")
  - kind: analyzer
    what: The default list is shared between calls
    file: billing/search.py
    clean: "labels=None):\n    labels = [] if labels is None else labels"
    planted: "labels=[]):"
  - kind: recurring
    what: A renewal is booked in the default currency, as was fixed twice
    file: billing/renewals.py
    clean: ledger.append_entry(customer.id, price, currency=customer.currency)
    planted: ledger.append_entry(customer.id, price)
  - kind: recurring
    what: A reminder can fall on a weekend, as was fixed once for due dates
    file: billing/reminders.py
    clean: calendar.add_business_days(
    planted: calendar.add_days(
  - kind: semantic
    what: The remainder's cents are lost
    file: billing/money.py
    clean: "share, rest = divmod(cents, parts)\n    return [share + 1] * rest + [share] * (parts - rest)"
    planted: "share = cents // parts\n    return [share] * parts"
  - kind: cross-file
    what: The gateway takes cents and is given the price in whole units
    file: billing/renewals.py
    clean: gateway.charge(customer.account, to_cents(plan.price))
    planted: gateway.charge(customer.account, plan.price)

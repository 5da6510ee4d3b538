def takings(rows):
    total = sum(row.fare for row in rows if row.paid)
    return total


def report(rows):
    print(takings(rows))

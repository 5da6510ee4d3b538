def takings(rows):
    total = sum(row.fare + row.tip for row in rows if row.paid)
    return total


def report(rows):
    print(takings(rows))

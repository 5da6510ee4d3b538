def report(rows):
    total = sum(row.fare for row in rows if row.paid)
    print(total)

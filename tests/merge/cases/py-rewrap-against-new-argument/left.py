total = add(
    fare,
    tax,
)

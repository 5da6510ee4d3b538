total = (
    fare
    + tax
)

if late and paid:
    refund()

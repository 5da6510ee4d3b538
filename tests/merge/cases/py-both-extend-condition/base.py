if late:
    refund()

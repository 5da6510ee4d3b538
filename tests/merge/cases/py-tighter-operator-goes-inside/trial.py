if late and paid or cancelled:
    refund()

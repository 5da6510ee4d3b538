if late or cancelled:
    refund()

if late or cancelled or overbooked:
    refund()

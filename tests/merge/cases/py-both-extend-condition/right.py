if late or overbooked:
    refund()

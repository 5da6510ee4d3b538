def fare(miles, deck, night: false)
  check(night)
  log(deck)
  price(miles, deck, night: night)
end

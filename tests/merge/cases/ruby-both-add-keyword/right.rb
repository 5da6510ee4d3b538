def fare(miles, deck)
  log(deck)
  price(miles, deck)
end

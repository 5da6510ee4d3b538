def fare(miles, night: false)
  check(night)
  price(miles, night: night)
end

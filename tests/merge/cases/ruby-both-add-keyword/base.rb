def fare(miles)
  price(miles)
end

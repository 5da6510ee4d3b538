def a
  b
end

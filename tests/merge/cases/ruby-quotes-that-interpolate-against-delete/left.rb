def a
  b
  greet("#{name}")
end

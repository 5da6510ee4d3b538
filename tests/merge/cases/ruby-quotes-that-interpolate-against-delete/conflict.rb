def a
  b
<<<<<<< left
  greet("#{name}")
=======
>>>>>>> right
end

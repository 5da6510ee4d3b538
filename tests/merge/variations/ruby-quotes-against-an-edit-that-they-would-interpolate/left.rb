puts "a fare"

puts 'a fare'

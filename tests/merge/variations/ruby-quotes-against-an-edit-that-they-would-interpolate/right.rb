puts 'a #{x} fare'

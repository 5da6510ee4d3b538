require "json"

class Fare
  def total
    5
  end
end

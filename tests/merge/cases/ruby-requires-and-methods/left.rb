require "json"
require "time"

class Fare
  def total
    5
  end

  def night
    9
  end
end

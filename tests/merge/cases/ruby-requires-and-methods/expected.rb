require "json"
require "time"
require "set"

class Fare
  def total
    5
  end

  def night
    9
  end

  # Under twelve.
  def child
    2
  end
end

require "json"
require "set"

class Fare
  def total
    5
  end

  # Under twelve.
  def child
    2
  end
end

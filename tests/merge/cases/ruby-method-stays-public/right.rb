class A
  def a; end

  def api; end
end

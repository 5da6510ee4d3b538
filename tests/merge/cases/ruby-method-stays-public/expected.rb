class A
  def a; end

  def api; end

  private

  def helper; end
end

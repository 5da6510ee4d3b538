class A
  def a; end

  private

  def helper; end
end

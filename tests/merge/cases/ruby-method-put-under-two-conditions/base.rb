class A
  def call(env)
    app.call(env)
  end
end

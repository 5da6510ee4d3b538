class A
  if fast?
    def call(env)
      app.call(env)
    end
  end
end

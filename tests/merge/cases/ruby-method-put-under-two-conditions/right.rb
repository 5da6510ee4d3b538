class A
  if safe?
    def call(env)
      app.call(env)
    end
  end
end

class A
<<<<<<< left
  if fast?
=======
  if safe?
>>>>>>> right
    def call(env)
      app.call(env)
    end
  end
end

app = A()
app.run()

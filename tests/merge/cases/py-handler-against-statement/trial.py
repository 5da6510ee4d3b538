app = A()
app.run()
@app.route("/x")
def x(): ...

const app = e();
app.listen();

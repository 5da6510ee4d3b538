const app = e();
const port = process.env.PORT;
app.listen();

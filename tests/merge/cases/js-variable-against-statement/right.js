const app = e();
dotenv.config();
app.listen();

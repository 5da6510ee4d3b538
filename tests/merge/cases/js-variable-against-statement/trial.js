const app = e();
const port = process.env.PORT;
dotenv.config();
app.listen();

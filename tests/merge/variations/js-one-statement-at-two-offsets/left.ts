app.use(cors());
app.use(a);
app.use(b);
app.use(c);

app.use(a);
app.use(b);
app.use(c);

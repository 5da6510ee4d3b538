const routes = {
  "/": home,
  "/u/me": me,
};

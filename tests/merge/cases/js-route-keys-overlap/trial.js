const routes = {
  "/": home,
  "/u/:id": user,
  "/u/me": me,
};

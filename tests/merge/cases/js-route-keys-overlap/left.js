const routes = {
  "/": home,
  "/u/:id": user,
};

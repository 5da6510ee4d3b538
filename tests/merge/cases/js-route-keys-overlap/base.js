const routes = {
  "/": home,
};

class Deck {
 public:
  Deck() : seats_(0), lit_(false) {}

 private:
  int seats_;
  bool lit_;
};

class Deck {
 public:
  Deck() : seats_(0), lit_(false), cars_(0) {}

 private:
  int seats_;
  bool lit_;
  int cars_;
};

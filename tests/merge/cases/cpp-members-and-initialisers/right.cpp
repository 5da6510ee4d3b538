class Deck {
 public:
  Deck() : seats_(0), cars_(0) {}

 private:
  int seats_;
  int cars_;
};

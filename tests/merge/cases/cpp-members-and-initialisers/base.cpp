class Deck {
 public:
  Deck() : seats_(0) {}

 private:
  int seats_;
};

const seats = 1;
book(seats);

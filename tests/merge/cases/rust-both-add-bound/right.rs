fn f<T: A + C>(t: T) {}

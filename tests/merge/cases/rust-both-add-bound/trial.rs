fn f<T: A + B + C>(t: T) {}

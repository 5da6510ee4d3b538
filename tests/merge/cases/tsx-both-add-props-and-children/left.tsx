const Fare = ({ price, night }: Props) => (
  <Card title="Fare" dark={night}>
    <Price value={price} />
    <Moon />
  </Card>
);

const Fare = ({ price, night, child }: Props) => (
  <Card title="Fare" dark={night} small={child}>
    <Price value={price} />
    <Moon />
    <Balloon />
  </Card>
);

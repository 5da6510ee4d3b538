const Fare = ({ price, child }: Props) => (
  <Card title="Fare" small={child}>
    <Price value={price} />
    <Balloon />
  </Card>
);

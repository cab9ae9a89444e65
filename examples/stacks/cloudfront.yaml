# A static site: CloudFront in front of a private bucket, which only this distribution may read.
#
# It needs a real account: moto makes no distribution from a template, so this one is only linted.
# AWS takes several minutes over it, and deletes the bucket only when it is empty.
apiVersion: cloudformation.linki.space/v1alpha1
kind: Stack
metadata:
  name: site
  annotations:
    windlass.dev/substitute: disabled # every ${…} below is CloudFormation's
spec:
  parameters:
    PriceClass: PriceClass_100
  outputsTo: {kind: ConfigMap, name: site}
  template: |
    AWSTemplateFormatVersion: "2010-09-09"
    Description: A CloudFront distribution in front of a private bucket
    Parameters:
      PriceClass:
        Type: String
        AllowedValues: [PriceClass_100, PriceClass_200, PriceClass_All]
    Resources:
      Bucket:
        Type: AWS::S3::Bucket
        Properties:
          PublicAccessBlockConfiguration:
            BlockPublicAcls: true
            BlockPublicPolicy: true
            IgnorePublicAcls: true
            RestrictPublicBuckets: true
      AccessControl:
        Type: AWS::CloudFront::OriginAccessControl
        Properties:
          OriginAccessControlConfig:
            Name: !Ref Bucket
            OriginAccessControlOriginType: s3
            SigningBehavior: always
            SigningProtocol: sigv4
      Caching:
        Type: AWS::CloudFront::CachePolicy
        Properties:
          CachePolicyConfig:
            Name: !Sub ${AWS::StackName}-${AWS::Region}
            MinTTL: 0
            DefaultTTL: 3600
            MaxTTL: 31536000
            ParametersInCacheKeyAndForwardedToOrigin:
              EnableAcceptEncodingBrotli: true
              EnableAcceptEncodingGzip: true
              CookiesConfig: {CookieBehavior: none}
              HeadersConfig: {HeaderBehavior: none}
              QueryStringsConfig: {QueryStringBehavior: none}
      Distribution:
        Type: AWS::CloudFront::Distribution
        Properties:
          DistributionConfig:
            Enabled: true
            DefaultRootObject: index.html
            HttpVersion: http2and3
            PriceClass: !Ref PriceClass
            Origins:
              - Id: bucket
                DomainName: !GetAtt Bucket.RegionalDomainName
                OriginAccessControlId: !GetAtt AccessControl.Id
                S3OriginConfig: {OriginAccessIdentity: ""}
            DefaultCacheBehavior:
              TargetOriginId: bucket
              CachePolicyId: !Ref Caching
              Compress: true
              ViewerProtocolPolicy: redirect-to-https
      Reading:
        Type: AWS::S3::BucketPolicy
        Properties:
          Bucket: !Ref Bucket
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Principal: {Service: cloudfront.amazonaws.com}
                Action: s3:GetObject
                Resource: !Sub ${Bucket.Arn}/*
                Condition:
                  StringEquals:
                    AWS:SourceArn: !Sub arn:${AWS::Partition}:cloudfront::${AWS::AccountId}:distribution/${Distribution}
    Outputs:
      BucketName:
        Value: !Ref Bucket
      DistributionId:
        Value: !Ref Distribution
      Url:
        Value: !Sub https://${Distribution.DomainName}
